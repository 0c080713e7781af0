runs: []
out: null
trust: false
