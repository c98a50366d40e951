{{ publish_stored('comparison', 'paper_tuning') }}
