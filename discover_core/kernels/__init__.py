"""The inner loops, compiled by numba. Arrays in, arrays out: no files and no records.

    scan, seeds              stage 1: one query's alignment scores against many templates, and BLAST's word hits
    align, posterior         the best alignment, and each pair's probability over all alignments
    mean_field               stage 2 of `discover`
    double_dp                stage 2 of `paper`
    tree                     stage 2 of `treecrf`
    pairs, secondary         a structure's contacts, orientations and secondary structure
    superpose, agreement     TM-score, and how a template's distances agree with predicted ones
    energy, packing          the builder's minimiser and side chains
    products, transformer    the language model in integers: its matrix products, and all between them
    depth                    counting an MSA's sequences
    options, vectors         the decorators and the three-vector arithmetic that the others share
    lanes                    integer arithmetic in vector registers, where numba does not find it

Conventions: Q is the query's length, T the template's and L that of any chain. Indices count from 0, with i and k in
the query and j and m in the template. A "state" is HELIX, STRAND or COIL. A "lane" is one of many like problems that
lie side by side on an array's last axis, so that one SIMD instruction advances several. Distances are in ångströms.
"Eq" numbers are those of the DisCovER paper (Bhattacharya et al. 2022). Kernels check neither shapes nor bounds.
"""
