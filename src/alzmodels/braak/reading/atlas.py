"""Region names in FreeSurfer, PUP, MUSE and AAL, and their Braak stages."""

import re
from itertools import chain

Stages = dict[str, tuple[str, ...]]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


BERKELEY_STAGES: Stages = {
    "I-II": _words("entorhinal hippocampus"),
    "III-IV": _words("""
        parahippocampal fusiform lingual amygdala middletemporal caudalanteriorcingulate
        rostralanteriorcingulate posteriorcingulate isthmuscingulate insula inferiortemporal temporalpole"""),
    "V-VI": _words("""
        superiorfrontal lateralorbitofrontal medialorbitofrontal frontalpole caudalmiddlefrontal
        rostralmiddlefrontal parsopercularis parsorbitalis parstriangularis lateraloccipital supramarginal
        inferiorparietal superiortemporal superiorparietal precuneus bankssts transversetemporal
        pericalcarine postcentral cuneus precentral paracentral"""),
}
"""The 36 FreeSurfer regions of the Berkeley lists, without the thalamus and basal ganglia."""

MUSE_STAGES: Stages = {
    "I-II": _words("entorhinal hippocampus"),
    "III-IV": _words("""
        parahippocampal fusiform lingual amygdala middletemporal inferiortemporal temporalpole
        anteriorcingulate posteriorcingulate insula"""),
    "V-VI": _words("""
        inferiorfrontal lateralfrontal medialfrontal opercular supratemporal superiortemporal
        lateralparietal precuneus lateraloccipital cuneus"""),
}
"""A reconstruction of the paper's 22 regions, whose own list is not available. None overlaps another."""

# The right hemisphere's label; the left's is one more.
MUSE_REGIONS = {
    31: "amygdala", 47: "hippocampus", 59: "thalamus", 100: "anteriorcingulate", 102: "anteriorinsula",
    106: "angular", 108: "pericalcarine", 114: "cuneus", 116: "entorhinal", 122: "fusiform",
    132: "inferiortemporal", 134: "lingual", 138: "middlecingulate", 154: "middletemporal",
    166: "posteriorcingulate", 168: "precuneus", 170: "parahippocampal", 172: "posteriorinsula",
    176: "postcentral", 182: "precentral", 194: "supramarginal", 198: "superiorparietal",
    200: "superiortemporal", 202: "temporalpole",
}  # fmt: skip

# The label of both sides, with the right side's members. The left's label is 15 more, the right's 30.
# Despite its name, inferior frontal grey matter is the four orbital gyri.
MUSE_COMPOSITES = {
    301: ("inferiorfrontal", (104, 136, 146, 178)),
    302: ("insula", (102, 172)),
    303: ("lateralfrontal", (120, 142, 162, 164, 182, 190, 204)),
    304: ("medialfrontal", (124, 140, 150, 152, 186, 192)),
    305: ("opercular", (112, 118, 174)),
    309: ("lateraloccipital", (128, 144, 156, 196)),
    311: ("lateralparietal", (106, 176, 194, 198)),
    313: ("fusiform", (122,)),
    315: ("supratemporal", (180, 184, 206)),
}

# What MUSE's full names start with, as in "Right PHG parahippocampal gyrus".
MUSE_ABBREVIATIONS = {
    "acgg": 100, "ains": 102, "aorg": 104, "ang": 106, "calc": 108, "co": 112, "cun": 114, "ent": 116,
    "fo": 118, "frp": 120, "fug": 122, "gre": 124, "iog": 128, "itg": 132, "lig": 134, "lorg": 136,
    "mcgg": 138, "mfc": 140, "mfg": 142, "mog": 144, "morg": 146, "mpog": 148, "mprg": 150, "msfg": 152,
    "mtg": 154, "ocp": 156, "ofug": 160, "opifg": 162, "orifg": 164, "pcgg": 166, "pcu": 168, "phg": 170,
    "pins": 172, "po": 174, "pog": 176, "porg": 178, "pp": 180, "prg": 182, "pt": 184, "sca": 186,
    "sfg": 190, "smc": 192, "smg": 194, "sog": 196, "spl": 198, "stg": 200, "tmp": 202, "trifg": 204,
    "ttg": 206,
}  # fmt: skip

# PUP's abbreviations vary by side.
_OTHER_SPELLINGS = {
    "accumbens": "accumb",
    "bankssts": "sstsbank", "caudalanteriorcingulate": "caudantcng",
    "caudalmiddlefrontal": "caudmidfrn", "caudate": "caud", "frontalpole": "frnpole",
    "hippocampus": "hippocampal", "inferiorfrontal": "frontalinferior",
    "inferiorparietal": "inferprtl infrprtl infprtl", "inferiortemporal": "infertmp infrtmp inftmp",
    "insula": "frontalinsular", "isthmuscingulate": "isthmuscng", "lateralfrontal": "frontallateral",
    "lateraloccipital": "latocc occipitallateral", "lateralorbitofrontal": "latorbfrn",
    "lateralparietal": "parietallateral", "medialfrontal": "frontalmedial",
    "medialorbitofrontal": "medorbfrn", "middletemporal": "midtmp", "opercular": "frontalopercular",
    "pallidum": "", "paracentral": "paracntrl", "parahippocampal": "parahpcmpl parahippocampus",
    "parsopercularis": "parsopclrs", "parsorbitalis": "parsorbls", "parstriangularis": "parstrngls",
    "pericalcarine": "periclcrn calcarine", "postcentral": "postcntrl", "posteriorcingulate": "postcng",
    "precentral": "precntrl", "putamen": "", "rostralanteriorcingulate": "rosantcng",
    "rostralmiddlefrontal": "rosmidfrn", "superiorfrontal": "superfrn", "superiorparietal": "superprtl",
    "superiortemporal": "supertmp", "supramarginal": "supramrgnl", "supratemporal": "temporalsupratemporal",
    "temporalpole": "tmppole", "thalamus": "thalamusprpr thalamusproper", "transversetemporal": "transtmp",
}  # fmt: skip

# The AAL atlas's names, in its three versions, for regions that have a name above.
_AAL_SPELLINGS = {
    "superiorfrontal": "frontalsup frontalsup2", "parsopercularis": "frontalinfoper",
    "parstriangularis": "frontalinftri", "parsorbitalis": "frontalinforb frontalinforb2",
    "medialorbitofrontal": "frontalmedorb", "anteriorcingulate": "cingulumant cingulateant",
    "middlecingulate": "cingulummid cingulatemid", "posteriorcingulate": "cingulumpost cingulatepost",
    "superiorparietal": "parietalsup", "inferiorparietal": "parietalinf", "transversetemporal": "heschl",
    "superiortemporal": "temporalsup", "middletemporal": "temporalmid", "inferiortemporal": "temporalinf",
}  # fmt: skip

# AAL's other regions: the name in words, AAL's spellings, and the FreeSurfer region that is nearest.
_AAL_REGIONS = (
    ("superior orbital frontal", "frontalsuporb", "lateralorbitofrontal"),
    ("middle frontal", "frontalmid frontalmid2", "rostralmiddlefrontal"),
    ("middle orbital frontal", "frontalmidorb", "lateralorbitofrontal"),
    ("rolandic operculum", "rolandicoper", "precentral"),
    ("supplementary motor", "suppmotor", "superiorfrontal"),
    ("olfactory", "", "medialorbitofrontal"),
    ("medial superior frontal", "frontalsupmedial", "superiorfrontal"),
    ("rectus", "", "medialorbitofrontal"),
    ("medial orbital", "ofcmed", "lateralorbitofrontal"),
    ("anterior orbital", "ofcant", "lateralorbitofrontal"),
    ("posterior orbital", "ofcpost", "lateralorbitofrontal"),
    ("lateral orbital", "ofclat", "lateralorbitofrontal"),
    ("subgenual cingulate", "accsub", "rostralanteriorcingulate"),
    ("pregenual cingulate", "accpre", "rostralanteriorcingulate"),
    ("supracallosal cingulate", "accsup", "caudalanteriorcingulate"),
    ("superior occipital", "occipitalsup", "lateraloccipital"),
    ("middle occipital", "occipitalmid", "lateraloccipital"),
    ("inferior occipital", "occipitalinf", "lateraloccipital"),
    ("angular", "", "inferiorparietal"),
    ("superior temporal pole", "temporalpolesup", "temporalpole"),
    ("middle temporal pole", "temporalpolemid", "temporalpole"),
)
_AAL_NEAREST = {name.replace(" ", ""): nearest for name, _, nearest in _AAL_REGIONS}
_AAL_NEAREST["middlecingulate"] = "posteriorcingulate"
AAL_ONLY = set(_AAL_NEAREST)
DEEP_NUCLEI = _words("caudate putamen pallidum thalamus")
"""In no Braak stage. They are features only in AAL tables, where they count among the atlas's 45 regions."""

NEAREST = _AAL_NEAREST | {
    "anteriorcingulate": "rostralanteriorcingulate", "inferiorfrontal": "lateralorbitofrontal",
    "lateralfrontal": "rostralmiddlefrontal", "medialfrontal": "superiorfrontal",
    "opercular": "parsopercularis", "supratemporal": "transversetemporal",
    "lateralparietal": "inferiorparietal", "anteriorinsula": "insula", "posteriorinsula": "insula",
}  # fmt: skip
"""For regions that FreeSurfer lacks, the FreeSurfer region that stands for each on a map."""

NAMED_STAGES: Stages = {
    stage: tuple(
        dict.fromkeys(
            (*regions, *MUSE_STAGES[stage], *(name for name, near in _AAL_NEAREST.items() if near in regions))
        )
    )
    for stage, regions in BERKELEY_STAGES.items()
}
"""For tables that spell their regions out. An AAL region takes the stage of the nearest FreeSurfer one."""

_REGIONS = {*chain(*NAMED_STAGES.values()), *MUSE_REGIONS.values(), *_OTHER_SPELLINGS}
_ALIASES = (
    *_OTHER_SPELLINGS.items(),
    *_AAL_SPELLINGS.items(),
    *((name.replace(" ", ""), spellings) for name, spellings, _ in _AAL_REGIONS),
)
SPELLINGS = {region: region for region in _REGIONS}
"""Each known spelling, in lower case without separators, and the region that it names."""
SPELLINGS |= {spelling: region for region, spellings in _ALIASES for spelling in spellings.split()}

_LEADING_WORDS = re.compile(
    "(anterior|posterior|superior|inferior|middle|medial|lateral|caudal|rostral|isthmus|transverse|pars)(?=.)"
)
READABLE = {region: _LEADING_WORDS.sub(r"\1 ", region) for region in _REGIONS}
"""Each region's name in words."""
READABLE |= {name.replace(" ", ""): name for name, _, _ in _AAL_REGIONS}
READABLE |= {
    "bankssts": "banks of the superior temporal sulcus",
    "frontalpole": "frontal pole",
    "temporalpole": "temporal pole",
}
