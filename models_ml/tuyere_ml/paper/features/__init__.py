"""The papers' feature engineering, one module for each step."""
