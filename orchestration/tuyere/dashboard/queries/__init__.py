"""One query for each view. The JSON API returns its result, and a template renders it."""
