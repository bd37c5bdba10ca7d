"""The ops of object detection: regions, boxes, and deformable convolution."""
