{{ publish_stored('score', 'score_versions') }}
