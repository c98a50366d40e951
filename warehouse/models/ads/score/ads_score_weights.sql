{{ publish_stored('score', 'score_weights') }}
