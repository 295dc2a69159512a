defaults: [dice, iou, accuracy, precision, recall, auroc, boundary]
