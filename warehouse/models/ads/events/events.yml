sources:
  - name: events
    config: {tags: [step_results]}
    description: The results of the events step, stored under data/kept/results.
    tables:
      - name: events
      - name: event_coverage

models:
  - name: ads_events
    description: One row for each event, such as a hanging or a cold hearth. docs/events.md gives the rules. Events are detected again when their data or settings change.
    data_tests:
      - unique_key:
          arguments: {columns: [furnace, kind, subject, started_at, detected_at]}
          config: {tags: [thorough]}
      - accepted_values:
          column_name: severity
          arguments: {values: [warning, critical]}
          config: {tags: [thorough]}
    columns:
      - {name: furnace, data_type: varchar, description: The furnace.}
      - name: kind
        data_type: varchar
        description: hanging, slip, channelling, wind_cut, stoppage, cold_hearth, hot_hearth, hot_spot, skull_loss, water_leak or instrument_fault.
      - {name: subject, data_type: varchar, description: "The zone of a hot spot or the instrument of a fault, else empty."}
      - {name: started_at, data_type: timestamptz, description: When the first sign appeared.}
      - {name: detected_at, data_type: timestamptz, description: "When the samples that triggered the rule were known."}
      - {name: critical_at, data_type: timestamptz, description: "When the event became critical, or null."}
      - {name: ended_at, data_type: timestamptz, description: "The last sample that showed the event, or null while it lasts."}
      - {name: severity, data_type: varchar, description: warning or critical.}
      - {name: needs_confirmation, data_type: boolean, description: "The stoppage log and the data disagree, and someone should check."}
      - {name: summary, data_type: varchar, description: "The evidence as text."}
      - name: evidence
        data_type: struct(parameter varchar, tag varchar, value double, usual double, unit varchar)[]
        description: Each signal's value and baseline at `critical_at`, or else at `detected_at`. `tag` is set where one tag of several was chosen.

  - name: ads_event_coverage
    description: One row for each furnace and kind of event, which says whether its tags can show it.
    columns:
      - {name: furnace, data_type: varchar, description: The furnace.}
      - {name: kind, data_type: varchar, description: The kind of event.}
      - {name: status, data_type: varchar, description: "monitored, unsupported or disabled."}
      - {name: requires, data_type: varchar, description: "For an unsupported kind, the parameters that would add it."}
