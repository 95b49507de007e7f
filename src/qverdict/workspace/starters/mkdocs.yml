site_name: Calibration judgments
