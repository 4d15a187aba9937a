"""What a crystal holds because of how it was made: buffers, salts, precipitants, detergents and phasing atoms.

A template's additives are not reported as its ligands, and a model takes them only when they are named.
"""

_BY_PURPOSE = {
    "water": "HOH DOD WAT H2O SOL TIP TIP3",
    "unidentified density": "UNX UNL",
    "salts": "NA LI RB CS CL BR IOD F NH4 SO4 SO3 SUL PO4 PI 2HP NO3 NO2 SCN AZI BO3 BO4 LCP",
    "small acids": "ACT ACY FMT CIT FLC TLA TAR SRT MLI MLA MLT LMR SIN OXL OXD PPI TFA",
    "buffers": "TRS 144 MES EPE MPO PIN BTB B3P NHE CXS BCN TAM T3A 250 CAC CAD IMD EDT",
    "cryoprotectants": "GOL EDO EGL PGO PGR PDO MPD MRD BU1 BU2 BU3 1BO HEZ DMS SUC TRE",
    "solvents": "EOH MOH IPA IOH POL TBU ACN CCN DMF DIO DOX ETF ETX MXE URE GAI TMO",
    "polyethylene glycols": "PEG PGE PG0 PG4 PG5 PG6 1PE 2PE 7PE 12P 15P P33 P6G P4G P4C PE3 PE4 PE5 PE8 1PG XPE "
    "AE3 AE4 TOE ME2 M2M JEF",
    "reducing agents": "BME DTT DTU DTV DTD TCE",
    "detergents": "BOG BNG HTG SOG LMT LMU DMU UMQ LDA DDQ C8E CE1 C10 CPS SDS LMN AV0 HTO OLC OLB",
    "heavy atoms": "CD HG MMC EMC PT AU AUC PB OS IR IRI NCO YB GD SM EU TB HO LU PR Y1 YT3 TL BA SR XE KR I3C TBR IUM",
}

ADDITIVES = frozenset(name for names in _BY_PURPOSE.values() for name in names.split())
"""Ids in the PDB's Chemical Component Dictionary, and the force fields' names for water.

The metals that often belong to a protein (Mg, K, Ca, Mn, Fe, Co, Ni, Cu, Zn) are not here.
"""
