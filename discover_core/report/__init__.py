"""What a run hands to people and to other programs.

`folder` writes a run's output folder and protects what is in it. `details` packs all that is shown of one query, and
`page` puts those parts and the scripts in `assets/` together as report.html. `export` writes the hits that `chosen`
finds in a user's tables for other programs.
"""
