# Every setting and its default is in docs/settings.md.
braak_ml:
  data: null # the regional table; unset runs the synthetic study
  # clinical: study/OASIS3_UDSb4_cdr.csv
  # demographics: study/OASIS3_demographics.csv
  # tracer: PIB
  # target: MMSE
  # features: "_thickness$"
  # adjust_for: site+age+sex
  # stages:
  #   early: [entorhinal, hippocampus]
  #   late: [precuneus, posteriorcingulate]
