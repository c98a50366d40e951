sources:
  - name: alerts
    config: {tags: [step_results]}
    description: The alert log, stored under data/kept/results.
    tables:
      - name: alerts

models:
  - name: ads_alerts
    description: One row when an alert is raised and another when it clears. Rebuilds do not change them.
    data_tests:
      - unique_key: {arguments: {columns: [id]}, config: {tags: [thorough]}}
      - accepted_values:
          column_name: state
          arguments: {values: [raised, cleared]}
          config: {tags: [thorough]}
    columns:
      - {name: id, data_type: bigint, description: "From 1, in the order of writing. The webhook gets the same number."}
      - {name: furnace, data_type: varchar, description: "The furnace, or null for the whole plant."}
      - {name: kind, data_type: varchar, description: "event, grade, alarm, drift, stale_reference, forecast, silent_feed, silent_furnace, refused or run."}
      - {name: subject, data_type: varchar, description: "The kind of event, parameter, target or feed, else empty."}
      - {name: state, data_type: varchar, description: raised or cleared.}
      - {name: at, quote: true, data_type: timestamptz, description: "The hour evaluated, or an event's detection or end. For silent_furnace, refused and run, the time on the wall clock."}
      - {name: message, data_type: varchar, description: "A description for operators."}
      - {name: severity, data_type: varchar, config: {meta: {optional: true}}, description: "For a raised event, warning or critical; else null."}
