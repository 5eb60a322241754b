"""The second stage: cells become numbers, dates, times of day and labels."""
