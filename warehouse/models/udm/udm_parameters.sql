select * from {{ source('settings', 'parameters') }}
