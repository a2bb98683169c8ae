// Yarn gives its scripts the Node that runs it, whatever PATH says. This makes that the stand-in.
process.execPath = require("node:path").join(__dirname, "bin", "node");
