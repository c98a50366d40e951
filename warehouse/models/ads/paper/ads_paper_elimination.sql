{{ publish_stored('comparison', 'paper_elimination') }}
