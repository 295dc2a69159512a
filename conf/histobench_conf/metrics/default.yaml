defaults: [dice, iou, accuracy, precision, recall]
