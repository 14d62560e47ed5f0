import tseslint from 'typescript-eslint';

export default tseslint.config(tseslint.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  // Lumino's signals take a method and its object.
  rules: { '@typescript-eslint/unbound-method': 'off' }
});
