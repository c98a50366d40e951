select * from {{ source('settings', 'plant') }}
