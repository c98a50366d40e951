models:
  - name: ods_files
    description: One row for each file of each feed, as last read, and for each inbox file that matches no feed. A file that has left the inbox keeps its row.
    data_tests:
      - unique_key: {arguments: {columns: [feed, file]}}
      - expression_is_true:
          name: no_file_is_refused
          description: Every file was loaded. `message` gives the cause of each refusal, and its remedy.
          arguments: {expression: "status <> 'refused'"}
          config: {severity: warn}
    columns:
      - {name: feed, data_type: varchar, description: The feed in plant.toml. Null if the file matches none.}
      - {name: file, data_type: varchar, description: The file's path under inbox/.}
      - {name: status, data_type: varchar, description: "loaded, refused, or unmatched if no feed's `files` matches it."}
      - {name: rows_read, data_type: bigint, description: Rows found in the file.}
      - {name: rows_rejected, data_type: bigint, description: Rows left out. The message says why.}
      - {name: message, data_type: varchar, description: "Why the file was refused, or what was left out of it."}
      - {name: modified_at, data_type: timestamptz, description: "When the file was last modified, as seen at load."}
      - {name: loaded_at, data_type: timestamptz, description: When the file was read.}

  - name: ods_withdrawals
    description: One row for each withdrawal, file and furnace. Withdrawn values stay stored, and `tuyere restore ID` puts them back.
    columns:
      - {name: id, data_type: varchar, description: The argument of `tuyere restore`., data_tests: [not_null]}
      - {name: reason, data_type: varchar, description: "deleted, overwritten, reparsed, unmatched, manual or damaged."}
      - {name: feed, data_type: varchar, description: The feed in plant.toml.}
      - {name: file, data_type: varchar, description: The file's path under inbox/.}
      - {name: furnace, data_type: varchar, description: The furnace.}
      - {name: tags, data_type: "varchar[]", description: "The tags given to `tuyere withdraw --tag`, in lower case. Otherwise null."}
      - {name: first_sampled_at, data_type: timestamptz, description: The timestamp of the first withdrawn value.}
      - {name: last_sampled_at, data_type: timestamptz, description: The timestamp of the last withdrawn value.}
      - {name: value_count, data_type: bigint, description: "The number of withdrawn values, of listed and unlisted tags."}
      - {name: withdrawn_at, data_type: timestamptz, description: When the values were withdrawn.}
      - {name: is_restored, data_type: boolean, description: Whether the withdrawal has been undone.}
