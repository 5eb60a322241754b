"""The first stage: files, frames and arrays become tables whose cells are as they were written."""
