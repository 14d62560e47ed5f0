import './index.css';
import './completion.css';
