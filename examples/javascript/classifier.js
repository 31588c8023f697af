// Labels texts with a glu-fast bundle, in Node and in a browser. It follows docs/bundle-contract.md.

import * as ort from "onnxruntime-web";

import { openTokenizer } from "./tokenizer.js";

const NEWEST_FORMAT = 2;
const TOLERANCE = { fp32: 1e-3, fp16: 2e-2, int8: 5e-2 };

export class Classifier {
  /** `read(name)` gives a promise of the bytes of the bundle's file of that name, as a Uint8Array. */
  static async load(read) {
    const index = parse(await read("bundle.json"));
    if (index.format > NEWEST_FORMAT) throw unsupported(`bundle format ${index.format}`);
    if (index.manifest.cleaning) throw unsupported("text cleaning");
    if (index.manifest.pair) throw unsupported("pairs of texts");

    async function verified(name) {
      const bytes = await read(name);
      if ((await sha256(bytes)) !== index.sha256[name]) throw new Error(`The bundle's ${name} is damaged.`);
      return bytes;
    }
    const [graph, data, tokenizer] = await Promise.all(["model.onnx", "model.onnx.data", "tokenizer.json"].map(verified));
    const tokenize = openTokenizer(parse(tokenizer));
    const session = await ort.InferenceSession.create(graph, { externalData: [{ path: "model.onnx.data", data }] });

    const classifier = new Classifier(index.manifest, tokenize, session);
    for (const probe of index.checks.probes ?? []) {
      const scores = await classifier.scores(probe.text);
      const close = probe.scores.every((score, column) => Math.abs(score - scores[column]) <= TOLERANCE[index.precision]);
      if (!close || String(tokenize(probe.text)) !== String(probe.ids)) {
        throw new Error(`This runtime does not give the bundle's own answer to ${JSON.stringify(probe.text)}.`);
      }
    }
    return classifier;
  }

  constructor(manifest, tokenize, session) {
    Object.assign(this, { manifest, tokenize, session });
  }

  /** Every label's score, in the order of `manifest.labels`. */
  async scores(text) {
    const { window, pad_id, task } = this.manifest;
    const ids = this.tokenize(text);
    if (window && ids.length > window.max_length) {
      throw unsupported(`windows: this text has ${ids.length} tokens, and the model reads ${window.max_length} at once`);
    }
    if (ids.length === 0) ids.push(pad_id);
    const arrays = { input_ids: ids, attention_mask: ids.map(() => 1), token_type_ids: ids.map(() => 0) };
    const tensor = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
    const inputs = Object.fromEntries(this.session.inputNames.map((name) => [name, tensor(arrays[name])]));
    const output = (await this.session.run(inputs)).logits;
    if (output.type !== "float32") throw unsupported(`logits of type ${output.type}; export in fp32 or int8`);
    const logits = Array.from(output.data);
    return task === "multilabel" ? logits.map((logit) => 1 / (1 + Math.exp(-logit))) : softmax(logits);
  }

  /** The labels that apply, best first, as `[{ label, score }]`. */
  async predict(text) {
    const { labels, thresholds, task, aspects = [] } = this.manifest;
    const scores = await this.scores(text);
    const ranked = [...labels.keys()].sort((first, second) => scores[second] - scores[first]);
    const reaches = (column) => thresholds[column] < 1 && scores[column] >= thresholds[column];
    let chosen = task === "multilabel" ? ranked.filter(reaches) : ranked.slice(0, 1);
    for (const values of aspects) {
      const best = chosen.find((column) => values.includes(column));
      chosen = chosen.filter((column) => column === best || !values.includes(column));
    }
    return chosen.map((column) => ({ label: labels[column], score: scores[column] }));
  }
}

function softmax(logits) {
  const highest = logits.reduce((most, logit) => Math.max(most, logit));
  const weights = logits.map((logit) => Math.exp(logit - highest));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

function parse(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function unsupported(what) {
  return new Error(`This example does not implement ${what}.`);
}
