"""Raw tables to rows: `reading` takes each file through `channels`, and keeps its rows as `runs`."""
