select * from {{ source('settings', 'targets') }}
