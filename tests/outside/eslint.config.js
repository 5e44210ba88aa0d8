// .ci/lint-scripts runs this from the top of the repository, so paths start there.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: ["examples/queue-consumer/**"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["examples/queue-consumer/**"], languageOptions: { globals: globals.serviceworker } },
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  // Browser tests hold functions that run in the page.
  { files: ["tests/outside/**"], languageOptions: { globals: globals.browser } },
];
