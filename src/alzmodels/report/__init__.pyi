from alzmodels.report.whole import estimates as estimates
from alzmodels.report.whole import write_report as write_report
