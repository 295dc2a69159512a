defaults: [dice, iou, accuracy, precision, recall, auroc, boundary, pq, aji, detection, froc, mpq]

_by_task_: true  # those that do not serve the data set's task are left out
