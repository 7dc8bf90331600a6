"""Logs and polarization curves: read from files, fetched, or simulated.

From a file to rows, in order:

    parts      the files of a source
    formats    each file as raw tables
    headers    which column is which, and in what unit
    values     cells as numbers and hours
    channels   a table's columns in our names and units; `signals` pairs those that share no rows
    rows       each part as a lazy frame, reduced by itself; `cache` keeps the result
    clock      all parts in order on one clock
    scan       the reduced parts joined, up to an origin
    read       `read_log`, `read_duty` and `read_curve`

`series` reads curves and spectra with their ages, and `registry` fetches public data.
"""
