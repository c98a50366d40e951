sources:
  - name: operators
    config: {tags: [step_results]}
    description: The operators' entries, which each run copies from data/kept/operator_log.parquet.
    tables:
      - name: operator_records

models:
  - name: ads_operator_records
    description: One row for each entry that an operator made on the page. Rebuilds do not change them.
    data_tests:
      - unique_key: {arguments: {columns: [id]}, config: {tags: [thorough]}}
    columns:
      - {name: id, data_type: varchar, description: A unique text.}
      - {name: furnace, data_type: varchar, description: "The furnace, or null for an alert of the whole plant."}
      - &recorded_at {name: recorded_at, data_type: timestamptz, description: "When it was entered, by the wall clock."}
      - &author {name: author, data_type: varchar, description: "The name that was typed. It is not authenticated."}
      - {name: action, data_type: varchar, description: "acknowledge (an alert); confirm, rename or dismiss (an event); note or grade (an hour)."}
      - {name: alert_id, data_type: bigint, description: The acknowledged row of ads_alerts.}
      - {name: event_kind, data_type: varchar, description: The reviewed event's kind.}
      - {name: event_subject, data_type: varchar, description: The reviewed event's subject.}
      - {name: event_severity, data_type: varchar, description: The event's severity when it was reviewed.}
      - {name: event_started_at, data_type: timestamptz, description: The event's start when it was reviewed.}
      - {name: event_last_at, data_type: timestamptz, description: "Its end then, or its detection if it had not ended."}
      - &actual_kind {name: actual_kind, data_type: varchar, description: "For rename, the kind that the operator gave."}
      - {name: hour_end, data_type: timestamptz, description: The end of the hour that was noted or graded.}
      - {name: grade, data_type: varchar, description: "The operator's grade, A+ to D. An hour's latest one counts."}
      - &note {name: note, data_type: varchar, description: The operator's text.}

  - name: ads_event_reviews
    description: The latest review of each event in ads_events that has one.
    config: {materialized: view}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace.}
      - &kind {name: kind, data_type: varchar, description: The kind of event that was detected.}
      - {name: subject, data_type: varchar, description: As in ads_events.}
      - {name: started_at, data_type: timestamptz, description: As in ads_events.}
      - {name: detected_at, data_type: timestamptz, description: As in ads_events.}
      - {name: action, data_type: varchar, description: "confirm, rename or dismiss."}
      - *actual_kind
      - *author
      - *recorded_at
      - *note

  - name: ads_event_precision
    description: One row for each furnace and kind of event that it has had, with the operators' reviews.
    config: {materialized: view}
    columns:
      - *furnace
      - *kind
      - {name: events, data_type: bigint, description: Events detected.}
      - {name: reviewed, data_type: bigint, description: Those that an operator has reviewed.}
      - {name: confirmed, data_type: bigint, description: Those confirmed as this kind.}
      - {name: renamed, data_type: bigint, description: "Those that were real, but of another kind."}
      - {name: dismissed, data_type: bigint, description: Those that were false.}
      - {name: confirmed_share, data_type: double, description: "The precision: confirmed over reviewed, 0 to 1. Null before the first review."}
