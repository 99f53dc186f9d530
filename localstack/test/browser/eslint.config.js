// Paths are relative to the repository's root, from which `npm run lint` runs.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 140, tabWidth: 1 }],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  { files: ["functions/dashboard/**"], languageOptions: { globals: globals.browser } },
  // The verifier looks for control characters on purpose.
  { files: ["functions/dashboard/static/verifier/**"], rules: { "no-control-regex": "off" } },
  // Tests hand functions to the page, so they use both sets.
  { files: ["localstack/test/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
