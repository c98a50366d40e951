{{ publish_stored('comparison', 'paper_screening') }}
