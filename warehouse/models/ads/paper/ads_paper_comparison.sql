{{ publish_stored('comparison', 'paper_comparison') }}
