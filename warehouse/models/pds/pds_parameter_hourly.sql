{{ running_hours('hindsight') }}
