"""Logs and polarization curves: read from files, fetched, or simulated.

From a file to rows, in order:

    parts      the files of a source
    formats    each file as raw tables
    headers    which column is which, and in what unit
    values     cells as numbers and hours
    rows       each table in our names and units, cut where its clock goes back
    clock      all parts in order on one clock
    scan       the rows in blocks of whole hours, for a log of any length
    read       `read_log`, `read_duty` and `read_curve`

`series` reads curves and spectra with their ages, and `registry` fetches public data.
"""
