{{ publish_stored('forecast', 'forecast') }}
