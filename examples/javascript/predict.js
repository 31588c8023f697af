// node predict.js BUNDLE TEXT...   prints each text's labels as a line of JSON.

import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { Classifier } from "./classifier.js";

const [folder, ...texts] = process.argv.slice(2);
try {
  if (!folder) throw new Error("Usage: node predict.js BUNDLE TEXT...");
  const model = await Classifier.load((name) => readFile(join(folder, name)));
  for (const text of texts) console.log(JSON.stringify(await model.predict(text)));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
