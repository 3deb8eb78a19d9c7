"""Judge an array, and then follow a running station.

python examples/use_from_python.py FILE.model IMAGE [tcp://127.0.0.1:5555]
"""

import sys

import cv2

from station.api import load_model, results

model_path, image_path, *addresses = sys.argv[1:]

model = load_model(model_path)
inspection = model.inspect(cv2.imread(image_path))
print(model.name, inspection.verdict, inspection.reason)
for finding in inspection.components:
    print(f"  {finding.name}: {finding.status}")

for address in addresses:
    for result in results(address, timeout_s=10):
        print(result.seq, result.tag, result.verdict, result.reason, flush=True)
