{{ publish_stored('comparison', 'paper_autocorrelation') }}
