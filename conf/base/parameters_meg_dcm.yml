# Every setting and its default is in docs/settings.md.
meg_dcm:
  data: null  # a manifest of recordings, or one recording; null runs the synthetic study
  # method: paper
  # network: auditory
  # conditions: {deviant: 2, standard: 1}  # names or trigger codes
  # raw:
  #   sound_delay_ms: 13
  #   maxwell: {apply: true, calibration: sss_cal.dat, cross_talk: ct_sparse.fif}
  # mismatch: {channels: [Fz, FCz, Cz], window_ms: [150, 250]}
  # reference_levels: {drug: placebo}
  # analyses:
  #   drug_by_age: {formula: drug * age, effect: "drug:age", rows: patient == 1}
  # planner: {effect: 0.3, participants: [12, 24]}
