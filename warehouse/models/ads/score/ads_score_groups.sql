{{ publish_stored('score', 'score_groups') }}
