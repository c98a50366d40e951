models:
  - name: int_cleaned_minutes
    description: One row for each tag and minute of the current batch, in the warehouse's unit and cleaned without hindsight. The events step sets the batch and reads this view.
