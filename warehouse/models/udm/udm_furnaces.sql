select * from {{ source('settings', 'furnaces') }}
