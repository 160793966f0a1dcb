-- Custom views run through this, with their own login's rights. An error may quote a value of any
-- size, so it is cut short here, before the daemon has to receive it.
CREATE FUNCTION rigd_run_view(statement text, arguments text[]) RETURNS SETOF text LANGUAGE plpgsql
AS $$
BEGIN
    RETURN QUERY EXECUTE statement USING arguments;
EXCEPTION WHEN OTHERS THEN
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = left(SQLERRM, 1000);
END
$$;
