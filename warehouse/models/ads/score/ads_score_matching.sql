{{ publish_stored('score', 'score_matching') }}
