"""Parsers that turn a feed's files and queries into timestamped numeric records.

`formats.open_export` and `database` return a `table.Table` of raw cells. `records.RecordParser`
converts those cells to records, using `timestamps`, `timezones` and `numbers`.
"""
