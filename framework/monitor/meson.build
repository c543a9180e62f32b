sources += files(
  'burst.cc', 'detector.cc', 'history.cc', 'incident.cc', 'incident_log.cc', 'monitor.cc')
