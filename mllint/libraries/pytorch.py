"""PyTorch and torchvision: data loaders, subsets, splits and bundled datasets."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.lineage import Lineage
from mllint.domain.marks import AugmentationMark
from mllint.domain.name_heuristics import PartitionRole, infer_role, infer_role_from_path
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import collect_data, get_items, to_data
from mllint.semantics.estimators.networks import (
    BatchedDataset,
    handle_backward,
    shuffle_each_epoch,
    to_batched_dataset,
)
from mllint.semantics.estimators.splitting import handle_random_split
from mllint.semantics.python.strings import to_normalized_path
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.datasets import create_dataset_pair
from mllint.semantics.tabular.row_selection import select_rows


@register_function("torchvision", "MNIST FashionMNIST KMNIST EMNIST CIFAR10 CIFAR100 SVHN STL10 ImageFolder")
def _handle_torchvision_dataset(call: LibraryCall) -> HandlerResult:
    if call.name == "ImageFolder":
        path = to_normalized_path(call.get_argument(0, "root"))
        images = call.execution_context.create_data(
            path or call.name, call.site, ContainerKind.ARRAY, infer_role_from_path(path or ""), path
        )
        return _apply_transform(images, call.get_argument(1, "transform"))
    if call.name in ("SVHN", "STL10"):
        split = call.get_argument(1, "split", default=UNKNOWN if "**" in call.kwargs else "train")
        role = infer_role(split) if isinstance(split, str) else None
    else:
        split = call.get_argument(1, "split") if call.name == "EMNIST" else None
        is_train = call.get_boolean_argument("train", True, position=None if call.name == "EMNIST" else 1)
        role = None if is_train is None else PartitionRole.TRAIN if is_train else PartitionRole.TEST
    data = call.execution_context.create_data(
        call.name, call.site, ContainerKind.ARRAY, role, (call.name, split, role) if role else None
    )
    features, labels = create_dataset_pair(data)
    return BatchedDataset(_apply_transform(features, call.get_argument(None, "transform")), labels)


@register_function(
    "torchvision",
    "RandomCrop RandomResizedCrop RandomHorizontalFlip RandomVerticalFlip RandomRotation RandomAffine"
    " RandomPerspective RandomErasing RandomGrayscale RandomApply ColorJitter AutoAugment RandAugment"
    " TrivialAugmentWide AugMix",
)
def _handle_random_transform(call: LibraryCall) -> HandlerResult:
    return AbstractData.create_summary(Lineage(marks=frozenset({AugmentationMark(call.site, call.name)})))


@register_function("torchvision", "Compose")
def _handle_compose(call: LibraryCall) -> Value:
    """Return the first random transform of the sequence, which represents it."""
    steps = get_items(call.get_argument(0, "transforms"))
    return next(filter(_get_augmentations, steps), None) or call.execution_context.create_unknown_reference(
        call.name, call.site
    )


def _get_augmentations(transform: Value) -> list[AugmentationMark]:
    """Return the marks of `transform` if it is random on every path. A join with another value has rows."""
    if not isinstance(transform, DataReference) or transform.data.rows:
        return []
    return list(transform.data.iter_marks(AugmentationMark))


def _apply_transform(images: AbstractData, transform: Value) -> AbstractData:
    augmentations = _get_augmentations(transform)
    return images.with_marks(*augmentations) if augmentations else images


@register_function("torch torch_geometric", "DataLoader")
def _handle_data_loader(call: LibraryCall) -> Value:
    dataset = to_batched_dataset(call.get_argument(0, "dataset"), call)
    sampler = call.get_argument(None, "sampler", "batch_sampler")
    if isinstance(sampler, DataReference) and sampler.data.container_kind is ContainerKind.INDEX:
        return dataset.with_feature_rows(select_rows(dataset.features, sampler, call))
    if sampler is not None:
        return dataset.with_feature_rows(dataset.features.widen_data())
    return (
        shuffle_each_epoch(dataset, call)
        if call.get_boolean_argument("shuffle", False, position=2)
        else dataset
    )


@register_function("torch", "SubsetRandomSampler")
def _handle_subset_random_sampler(call: LibraryCall) -> HandlerResult:
    indices = to_data(call.get_argument(0, "indices"), call)
    return indices.replace(container_kind=ContainerKind.INDEX) if indices else UNKNOWN


@register_function("torch", "Subset")
def _handle_subset(call: LibraryCall) -> Value:
    dataset = to_batched_dataset(call.get_argument(0, "dataset"), call)
    return dataset.create_subset(select_rows(dataset.features, call.get_argument(1, "indices"), call))


class TorchGenerator(LibraryObject):
    """A `torch.Generator`. Two generators with one seed produce the same first draw."""

    unused_seed: Value = 67280421310721  # the default seed; `UNKNOWN` after a draw

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "manual_seed":
            call.execution_context.heap.set_field(self, "unused_seed", call.get_argument(0, "seed"))
            return self
        self.consume_seed(call)
        return UNKNOWN

    def consume_seed(self, call: LibraryCall) -> Value:
        seed = self.unused_seed
        call.execution_context.heap.set_field(self, "unused_seed", UNKNOWN)
        return seed


@register_function("torch", "Generator")
def _handle_generator(call: LibraryCall) -> Value:
    return TorchGenerator()


@register_function("torch", "random_split")
def _handle_torch_random_split(call: LibraryCall) -> Value:
    dataset = to_batched_dataset(call.get_argument(0, "dataset"), call)
    generator = call.get_argument(2, "generator")
    seed = generator.consume_seed(call) if isinstance(generator, TorchGenerator) else generator
    arguments = [call.get_argument(1, "lengths"), seed]
    parts = collect_data(
        get_items(handle_random_split(dataset.features, call.derive_call(call.name, arguments, {}))),
        call,
    )
    split = call.execution_context.event_log.splits[-1]
    split.labels = dataset.labels
    return SequenceValue(tuple(dataset.create_subset(part) for part in parts))


class Activation(LibraryObject):
    """A module without parameters, whose output has the rows and marks of its input."""

    def invoke(self, call: LibraryCall) -> HandlerResult:
        return to_data(call.get_argument(0, "input"), call) or UNKNOWN

    def call_method(self, call: LibraryCall) -> HandlerResult:
        return self if call.name in ("to", "cuda", "cpu") else UNKNOWN


@register_function("torch", "Softmax LogSoftmax Sigmoid")
def _handle_activation(call: LibraryCall) -> Value:
    return Activation()


class Accelerator(LibraryObject):
    """An `accelerate.Accelerator`, which moves its arguments to a device and runs the backward pass."""

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "backward":
            loss = to_data(call.get_argument(0, "loss"), call)
            return loss and handle_backward(loss, call)
        if call.name in ("prepare", "unwrap_model", "gather", "gather_for_metrics") and call.args:
            return (
                SequenceValue(tuple(call.args)) if call.name == "prepare" and call.args[1:] else call.args[0]
            )
        return UNKNOWN


@register_function("accelerate", "Accelerator")
def _handle_accelerator(call: LibraryCall) -> Value:
    return Accelerator()


@register_function("torch", "compile DataParallel DistributedDataParallel")
def _handle_network_wrapper(call: LibraryCall) -> Value:
    return call.get_argument(0)
