run: null
out: null
format: onnx
trust: false
