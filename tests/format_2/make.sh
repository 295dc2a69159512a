#!/usr/bin/env bash
# Makes stored.tar.xz: what the release of format 2 stores, on the phantom. Run it with the project's environment active.
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)
work=/tmp/histobench-format-2
mkdir -p $work/source $work/stored
git -C "$tests/.." archive ea27d94 | tar -x -C $work/source
export PYTHONPATH=$work/source/harness:$work/source/plugins:$work/source/datasets:$work/source/conf:$tests/outside
export HISTOBENCH_CACHE=$work/cache
histobench() { python -P -m histobench "$@"; }
small="dataset.patients=13 dataset.size_px=256 metrics=[dice,iou,boundary] threads=1"
toy="method=darkness budget=smoke $small"

cd $work/stored
histobench run -m method=tile_cnn,blob,small_cnn,constant budget.steps=60 $small
histobench run -m $toy seed=0,1 method.shift=0,10 shifts=true
histobench run $toy method.rate=0.5 name=ours
histobench run $toy method.rate=0.7 evaluate=val
histobench run $toy method=faulty method.fault=raise || true
histobench run $toy split=kfold split.k=2
histobench run $small method=ensemble method.of=[ours,blob]
histobench run $small from_run=runs/tile_cnn out=transferred
histobench study losses $toy method.loss=ce,dice
histobench board runs --export export
cp "$(find $HISTOBENCH_CACHE -path '*/images/*' | sort | head -1)" image.png
for run in runs/{tile_cnn,blob,small_cnn,ensemble}-* transferred/tile_cnn-*; do
    histobench predict $run image.png --mpp 0.5 --probabilities --out maps/$run
done

find . -name log.txt -exec truncate -s 0 {} +  # they name the machine's paths
rm -r export/*.{png,pdf} maps/*/*/{.slides,*.png,*.geojson} runs/.sweeps runs/studies/*/runs/.sweeps
tar --owner=0 --group=0 -cJf "$tests/format_2/stored.tar.xz" .
rm -r $work
