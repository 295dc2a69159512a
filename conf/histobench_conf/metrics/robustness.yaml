# @package _global_
defaults:
  - /metrics/default@metrics

shifts: true
