// Takes our options away again once Jest has read them, since a test may read the arguments too.
/** @param {string[]} words @param {string} start @param {number} count */
function remove(words, start, count) {
  const index = words.findIndex((word) => word.startsWith(start));
  if (index >= 0) words.splice(index, count);
}

remove(process.execArgv, `--require=${__dirname}`, 1);
setImmediate(() => remove(process.argv, `--outputFile=${__dirname}`, 3));
