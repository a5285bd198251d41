"""Trains a small network with Gluon, as any MXNet 1.x user would. It knows nothing of wheelgap.

Usage: python train.py FOLDER [WORKERS]. FOLDER has a folder of JPEGs for each class.
"""

import random
import sys
import time

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon.data.vision import ImageFolderDataset, transforms

EPOCHS, BATCH = 5, 32

device = mx.cpu()
random.seed(1)
mx.random.seed(1)
images = ImageFolderDataset(sys.argv[1])
augment = transforms.Compose(
    [
        transforms.RandomResizedCrop(224),
        transforms.RandomFlipLeftRight(),
        transforms.RandomColorJitter(brightness=0.4, contrast=0.4, saturation=0.4),
        transforms.RandomLighting(0.1),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)
workers = int(sys.argv[2]) if sys.argv[2:] else 0
loader = gluon.data.DataLoader(images.transform_first(augment), BATCH, num_workers=workers)

# So small that a CPU waits for its images, as a GPU does with a real network.
network = gluon.nn.HybridSequential()
network.add(gluon.nn.Conv2D(16, 8, strides=8, activation="relu"), gluon.nn.GlobalAvgPool2D())
network.add(gluon.nn.Dense(len(images.synsets)))
network.initialize(ctx=device)
network.hybridize()
trainer = gluon.Trainer(network.collect_params(), "sgd", {"learning_rate": 0.05})
cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()

for epoch in range(1, EPOCHS + 1):
    started, total = time.perf_counter(), 0.0
    for batch, labels in loader:
        batch, labels = batch.as_in_context(device), labels.as_in_context(device)
        with autograd.record():
            losses = cross_entropy(network(batch), labels)
        losses.backward()
        trainer.step(len(batch))
        total += losses.sum().asscalar()
    rate = len(images) / (time.perf_counter() - started)
    print(f"epoch {epoch}  loss {total / len(images):.7f}  {rate:.0f} images/s")
