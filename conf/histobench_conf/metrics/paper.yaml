defaults: [default, calibration, hd95, area, count]
