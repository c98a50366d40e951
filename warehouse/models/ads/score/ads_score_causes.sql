{{ publish_stored('score', 'score_causes') }}
