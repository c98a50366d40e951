"""Plotly figures as JSON-serializable dicts, which page.js passes to Plotly.newPlot."""
